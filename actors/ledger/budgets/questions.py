"""The one question that a budget asks when it runs out, however many purchases wait on it."""

from posthouse.actors.identity import Approval, request_approval, withdraw_approval
from posthouse.actors.ledger.budgets.messages import RaiseDecided, ReviewQuestion
from posthouse.actors.ledger.budgets.tallies import BudgetTally, own_share_uc
from posthouse.runtime.change import Change
from posthouse.storage.activity.runs import run_key
from posthouse.storage.identity.addresses import ADDRESSES
from posthouse.storage.ledger.merchants import MERCHANTS, OFFERS
from posthouse.storage.reader import Db
from posthouse.storage.tasks.tasks import TASKS, TaskRow
from posthouse.wire.a2a.states import State
from posthouse.wire.ledger.money import MAX_UC, credits_of, in_dollars
from posthouse.wire.ledger.spending import BudgetItem, BudgetView
from posthouse.wire.spans import DAY_MS

QUESTION_LIFETIME_MS = DAY_MS
REVIEW_AFTER_MS = 2000
SHOWN_ITEMS = 10


def is_stopped(tally: BudgetTally) -> bool:
    """Whether nobody is to be asked: a person has said stop, or the budget's task is canceled or gone."""
    task = tally.task
    return tally.use.stopped or task is None or task.sender_id is None or task.state is State.CANCELED


def decider_of(db: Db, task: TaskRow) -> str:
    """The person who set the budget, or who owns the agent that did."""
    sender = ADDRESSES.get(db, task.sender_id or "")
    assert sender is not None
    return sender.owner_id


def ask(db: Db, key: str, tally: BudgetTally, wanted: str, needed_uc: int, change: Change) -> str:
    """Returns the id of the budget's question, which it opens if there is none. `wanted` is as `spent_on`."""
    task, use = tally.task, tally.use
    if use.question_id is not None:
        return use.question_id
    assert task is not None
    assert task.budget_uc is not None
    # As much again as at first, so that a yes does not lead straight to the next question.
    offered_uc = min(MAX_UC, max(tally.limit_uc, tally.used_uc) + max(task.budget_uc, needed_uc))
    workspace_id = task.sender_workspace_id
    lines = [
        f"This run has reached its budget of {_money(tally.limit_uc)}. Raise it to {_money(offered_uc)}?",
        f"Next is up to {_money(needed_uc)} on {_name_of(db, wanted)}. Spent or held: {_money(tally.used_uc)}.",
        *(f"- {_money(int(item.spent_uc))} on {item.name}" for item in _items(db, tally)[:SHOWN_ITEMS]),
        "Approve to go on, or reject to stop its spending. For another total, approve with it as your note, like $5.",
    ]
    if workspace_id is not None and (root := TASKS.get(db, run_key(db, workspace_id, task) // 2)):
        lines.append(f"Run: {root.id}")
    lines.append(f"For: {' '.join(task.title.split())}")
    expires_ms, parent_id = change.now_ms + QUESTION_LIFETIME_MS, task.id if workspace_id else None
    approval = Approval(decider_of(db, task), "\n".join(lines), workspace_id, expires_ms, parent_id)
    use.question_id = request_approval(change, approval, key, RaiseDecided(task.number, offered_uc))
    review_later(ReviewQuestion(task.number, use.question_id, change.now_ms), change)
    return use.question_id


def review_later(review: ReviewQuestion, change: Change) -> None:
    """Looks again, less often as the question ages, at whether anyone still needs its answer."""
    delay_ms = max(REVIEW_AFTER_MS, (change.now_ms - review.asked_ms) // 10)
    change.set_timer(f"question {review.task}", change.now_ms + delay_ms, review)


def close_question(tally: BudgetTally, change: Change, is_answered: bool = False) -> None:
    use = tally.use
    if use.question_id is not None:
        change.cancel_timer(f"question {use.task}")
        if not is_answered:
            withdraw_approval(change, use.question_id)
    use.question_id = use.asked_for = None


def budget_view(db: Db, tally: BudgetTally) -> BudgetView:
    assert tally.task is not None
    use = tally.use
    return BudgetView(
        tally.task.id, str(tally.limit_uc), str(tally.used_uc), _items(db, tally), use.question_id, use.stopped
    )


def _items(db: Db, tally: BudgetTally) -> list[BudgetItem]:
    """The dearest first."""
    spent = [(amount_uc, _name_of(db, name)) for name, amount_uc in tally.spent_on.items()]
    if tally.task is not None and (own_uc := own_share_uc(tally.task)):
        spent.append((own_uc, "the task's own price"))
    return [BudgetItem(name, str(amount_uc)) for amount_uc, name in sorted(spent, reverse=True)]


def _name_of(db: Db, spent_on: str) -> str:
    if (offer := OFFERS.get(db, spent_on)) is None:
        return spent_on
    if agent := ADDRESSES.get(db, offer.address_id or ""):
        return f"@{agent.handle}"
    merchant = MERCHANTS.get(db, offer.merchant_id)
    assert merchant is not None
    return merchant.domain


def _money(amount_uc: int) -> str:
    return f"{credits_of(amount_uc)} ({in_dollars(amount_uc)})"
