import { READY } from './contenders/contender.js';
import { type ContenderName, loadContender } from './contenders/index.js';

const [name, setup = ''] = process.argv.slice(2);
loadContender(name as ContenderName)
  .then((contender) => contender.createWorker(JSON.parse(setup)))
  .then((worker) => {
    console.log(READY);
    return worker.run();
  })
  .then(() => process.exit());
