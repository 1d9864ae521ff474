"""Reading comprehension: files to questions, questions to windows."""
