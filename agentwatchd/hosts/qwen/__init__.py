"""Qwen Code, through its hooks and the file from which its terminal app takes prompts."""
