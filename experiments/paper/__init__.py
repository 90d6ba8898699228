"""The tables and figures of the US-FGW paper, on any dataset."""
