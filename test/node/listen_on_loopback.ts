// Preloaded into a server that has no option for its address, so that it listens on 127.0.0.1 only.
import http from "node:http";
import net from "node:net";

http.Server.prototype.listen = function (this: http.Server, port: string, onListening: () => void) {
  return net.Server.prototype.listen.call(this, { port: Number(port), host: "127.0.0.1" }, () => {
    onListening();
    console.log("listening");
  });
} as typeof http.Server.prototype.listen;
