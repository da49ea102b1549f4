// Preloaded into others' servers, which would listen on every interface and never tell a port that they were given.
const dns = require('node:dns');
const { Server } = require('node:net');

const { listen } = Server.prototype;
const { lookup } = dns;
const address = '127.0.0.1';

Server.prototype.listen = function (port, callback) {
  this.once('listening', () => process.send?.(this.address().port));
  // Without a host, a server has its port at once, and some rely on that.
  dns.lookup = (...args) => (args[1].all ? args.at(-1)(null, [{ address, family: 4 }]) : args.at(-1)(null, address, 4));
  try {
    return listen.call(this, Number(port), address, callback);
  } finally {
    dns.lookup = lookup;
  }
};
