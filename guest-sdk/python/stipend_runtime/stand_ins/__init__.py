"""Pure Python in place of native modules that the official model SDKs import."""
