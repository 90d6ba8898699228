"""The time of every feature, through the command line and through Python."""
