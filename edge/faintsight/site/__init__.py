"""What is particular to one camera at one site: its mask, its fixed pattern and its threshold."""
