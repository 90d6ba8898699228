"""Check and time an accelerator against the CPU of the same machine."""
