"""Tables, plots, widgets and reports. Internal: import from `workbench`."""
