"""All that depends on the operating system: processes, signals, files and folders."""
