"""Converters from public releases to dataset folders. See docs/data.md."""
