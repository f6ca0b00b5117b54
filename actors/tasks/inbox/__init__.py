"""A person's inbox: the questions and approvals that wait for them, and their answers."""
