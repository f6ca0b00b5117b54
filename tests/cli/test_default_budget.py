"""`posthouse address budget`."""

from tests.support.shell import Shell, exit_code, shell, shows  # noqa: F401


async def test_an_address_gets_a_default_budget_and_loses_it(shell):  # noqa: F811
    await shell.run("address", "create", "writer")
    for typed, amount_uc in (("$2", "200000000"), ("0.5", "500000"), ("none", None)):
        await shell.run("address", "budget", "@Writer", typed)
        listed = (await shell.json("address", "list"))["addresses"]
        assert [each["defaultBudgetUc"] for each in listed if each["handle"] == "writer"] == [amount_uc]
