"""What turns a project into a component: set-up at build time, and the exported handler."""
