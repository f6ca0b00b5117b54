"""Python loads this first when its folder is on PYTHONPATH. The process can then look up no name and dial no host."""

import socket
import sys


def refuse_the_network(event, arguments):
    dials = event in ("socket.connect", "socket.sendto", "socket.sendmsg") and arguments[0].family != socket.AF_UNIX
    if dials or event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        raise OSError("this process is sealed off from the network")


sys.addaudithook(refuse_the_network)
