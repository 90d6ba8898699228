"""The host side of alignment: it reads files, feeds batches and reports."""
