"""From a project file and its models to a checked graph. Nothing here does I/O."""
