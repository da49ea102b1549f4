// The program that `startWorkerProcess` runs.
import { startWorker } from '../runs/worker.js';
import { tourAgent, waitingAgent } from './tour-agent.js';

const [taskQueue = '', folder = ''] = process.argv.slice(2);

// Exit with the tour, even if it is killed outright.
process.on('disconnect', () => process.exit());

void startWorker({ config: undefined, target: {}, taskQueue }, [tourAgent(folder), waitingAgent(folder)]).then(
  ({ worker, stopped }) => {
    process.send?.(worker.options.identity);
    return stopped;
  },
);
