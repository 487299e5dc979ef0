// This folder is installed in the tool cache, where these names resolve.

export { componentize } from "@bytecodealliance/componentize-js";
export { types } from "@bytecodealliance/jco";
export { _addPreopen as addPreopen } from "@bytecodealliance/preview2-shim/filesystem";
export { build as bundle } from "esbuild";
