from tests.test_docs import ROOT, run_page


def test_the_examples_run(model_file, tmp_path):
    (tmp_path / "model.gguf").symlink_to(model_file)
    run_page(ROOT / "docs" / "llama-cpp.md", tmp_path)
