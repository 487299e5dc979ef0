//! Scaffolds, builds and publishes stipend tasks in six languages.
