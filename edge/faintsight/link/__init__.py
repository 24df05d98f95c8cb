"""Reports over UDP: the datagram format, the sender and the receiver."""
