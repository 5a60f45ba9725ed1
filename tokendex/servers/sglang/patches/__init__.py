"""Every change that tokendex makes to SGLang, by its process. Each patch opens with why it is needed."""
