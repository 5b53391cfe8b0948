"""The project folder: its file, its generated sources, and who owns what."""
