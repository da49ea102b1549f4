// A user's own workflows, for workflowTool.
const {
  ApplicationFailure,
  condition,
  defineSignal,
  proxyActivities,
  setHandler,
  sleep,
} = require('@temporalio/workflow');

exports.ship = async ({ order, speed }) => {
  if (order === 'bad') throw ApplicationFailure.nonRetryable('No such order');
  let isPacked = false;
  setHandler(defineSignal('packed'), () => {
    isPacked = true;
  });
  await condition(() => isPacked);
  return { shipped: order, speed };
};

exports.shipLogged = async ({ key, ms }) => {
  const { log } = proxyActivities({ startToCloseTimeout: '20s' });
  await log(key, 'start');
  await sleep(ms);
  await log(key, 'end');
  return `${key} done`;
};
