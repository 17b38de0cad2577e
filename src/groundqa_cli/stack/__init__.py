"""The whole stack on one machine, as `groundqa up` and `groundqa demo` run it."""
