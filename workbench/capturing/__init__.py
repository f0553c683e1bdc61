"""Recording a program, and replaying its dispatches. Internal: import from `workbench`."""
