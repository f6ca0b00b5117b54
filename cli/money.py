"""Credits as people type and read them."""

import click

from posthouse.wire.errors import Invalid
from posthouse.wire.ledger.accounts import Balance
from posthouse.wire.ledger.money import in_credits, parse_amount


def credits_as_uc(text: str) -> str:
    try:
        return str(parse_amount(text))
    except Invalid as error:
        raise click.BadParameter(str(error)) from None


def shown(amount_uc: str) -> str:
    return in_credits(int(amount_uc))


def print_balance(balance: Balance) -> None:
    caps = balance.caps
    kinds = {"welcome": balance.welcome_uc, "granted": balance.granted_uc, "paid": balance.paid_uc}
    parts = ", ".join(f"{shown(amount_uc)} {kind}" for kind, amount_uc in kinds.items() if amount_uc != "0")
    lines = {
        "Available": f"{shown(balance.available_uc)} credits" + (f" ({parts})" if parts else ""),
        "Held": shown(balance.held_uc),
        "Debt": balance.debt_uc != "0" and shown(balance.debt_uc),
        "Spent today": _against(balance.spent_today_uc, caps.daily_uc),
        "Spent this month": _against(balance.spent_this_month_uc, caps.monthly_uc),
        "Most at once": caps.per_transaction_uc and shown(caps.per_transaction_uc),
        "Approval above": caps.approval_above_uc and shown(caps.approval_above_uc),
        "Merchants": caps.merchant_allowlist is not None and (", ".join(caps.merchant_allowlist) or "none"),
        "Budgeted runs": caps.require_budgeted_run and "required",
        "Monthly allowance": balance.monthly_allowance_uc != "0" and shown(balance.monthly_allowance_uc),
        "Frozen": balance.frozen and "yes",
    }
    for label, text in lines.items():
        if text:
            click.echo(f"{label:<18} {text}")


def _against(spent_uc: str, cap_uc: str | None) -> str:
    return shown(spent_uc) + ("" if cap_uc is None else f" of {shown(cap_uc)}")
