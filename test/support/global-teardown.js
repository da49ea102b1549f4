module.exports = async () => {
  await globalThis.temporalServer?.teardown();
};
