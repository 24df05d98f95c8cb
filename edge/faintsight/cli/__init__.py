"""The command line: its entry point, and the options that commands share."""
