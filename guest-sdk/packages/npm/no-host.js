// Takes the place of the host's interfaces in the npm package, which only ever runs outside a task:
// `stipend build` bundles its own SDK. There each call throws before it would reach the host.
module.exports = {};
