"""What only an operator reads over the network."""

from tests.access.cast import OPERATOR
from tests.access.table import Row

TABLE = [Row("GET /metrics", OPERATOR)]
