"""Every change that tokendex makes to vLLM. Each patch opens with why it is needed."""
