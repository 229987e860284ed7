#!/bin/sh
# The steps of a scripted legacy server, as in: greet; receive; answer '{}'; drain

# Reads the next message into $line, and its id into $id.
receive() {
  IFS= read -r line || exit 0
  id=${line#*\"id\":}
  id=${id%%,*}
}

answer() {
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"
}

refuse() {
  printf '{"jsonrpc":"2.0","id":%s,"error":%s}\n' "$id" "$1"
}

# Refuses the probe, if there is one, and agrees on 2025-06-18 whatever was asked.
greet() {
  receive
  case $line in *server/discover*)
    refuse '{"code":-32601,"message":"Method not found"}'
    receive
    ;;
  esac
  answer '{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}'
  receive
}

# Copies the rest of stdin to stderr, where the recording shows that it arrived.
drain() {
  cat >&2
}
