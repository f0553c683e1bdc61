"""The things that users run, with their verbs: shaders, sequences, and the base of the others."""
