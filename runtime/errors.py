"""Why an `ask` got no answer."""


class NoAnswer(Exception):
    """The actor neither accepted nor refused the message. Retrying with the same key is safe."""


class Overloaded(NoAnswer):
    """The message was not taken: the mailbox is full, or the actor has used up its restarts."""


class OutcomeUnknown(NoAnswer):
    """The message may or may not have taken effect."""
