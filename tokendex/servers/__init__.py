"""Structured-output back ends for vLLM and SGLang. A server loads them through `_tokendex_plugins`.

Nothing here is public: an operator has a flag and some variables. Each server's package needs that server.
"""
