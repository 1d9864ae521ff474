from preprocess.choice.examples import ChoiceQuestion


def test_without_a_passage_the_options_tell_questions_apart():
    def group(context, *options):
        return ChoiceQuestion("1", "Which is right?", context, options).group

    assert group("", "a", "b") == group("", "b", "a") != group("", "a", "c")
    assert group("A passage.", "a", "b") == group("A passage.", "a", "c")
