"""A stdio peer on mcp 2.x whose ids are new in each run."""

import itertools
import os
import uuid

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

server = MCPServer("orders-py2", version="1.0.0", log_level="WARNING")


class Order(BaseModel):
    id: int
    item: str
    quantity: int


orders: dict[int, Order] = {}
order_ids = itertools.count(int(os.environ.get("FIRST_ORDER", "1")))
receipts: dict[str, int] = {}


@server.tool()
def create_order(item: str, quantity: int) -> Order:
    """Make an order, with the next number as its id."""
    order = Order(id=next(order_ids), item=item, quantity=quantity)
    orders[order.id] = order
    return order


@server.tool()
def get_order(order_id: int) -> Order:
    """Look an order up."""
    return orders[order_id]


@server.tool()
def pay(order_id: int) -> str:
    """Pay, and say where the receipt is."""
    receipt = str(uuid.uuid4())
    receipts[receipt] = order_id
    return f"Paid for order {order_id}. The receipt is at receipt://{receipt}."


@server.resource("receipt://{receipt}")
def read_receipt(receipt: str) -> str:
    """The text of a receipt."""
    return f"Receipt {receipt} for {orders[receipts[receipt]].item}"


if __name__ == "__main__":
    server.run()
