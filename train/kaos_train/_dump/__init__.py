"""When a policy gives up its bonus set to escape the penalty, and when it should."""
