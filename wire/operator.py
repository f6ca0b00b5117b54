"""What the operator's commands say to the node."""

from posthouse.wire.codec import Shape

SOCKET_NAME = "operator.sock"


class PersonRequest(Shape):
    email: str
    handle: str
    password: str
    operator: bool = False


class AddedPerson(Shape):
    id: str
    email: str
    handle: str
    operator: bool


class KeyRequest(Shape):
    email: str
    workspace: str = ""


class NewKey(Shape):
    key: str
