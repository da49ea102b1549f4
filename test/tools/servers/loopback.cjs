// Preloaded into the reference server, which would listen on every interface and never tell a port that it was given.
const { Server } = require('node:net');

const { listen } = Server.prototype;
Server.prototype.listen = function (port, callback) {
  this.once('listening', () => process.send(this.address().port));
  return listen.call(this, Number(port), '127.0.0.1', callback);
};
