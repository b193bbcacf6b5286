import gc
import weakref

from vibelang.lsp.files import Files, Question

PATHS = sorted(["a.py", "a/b.py", "a/c/d.py", "a/c/e.py", "a-b/f.py", "a0"])


def test_a_folder_is_named_once():
    files = Files(PATHS, sorted([*PATHS, "a/build/"]))
    assert list(files.beneath("", ignored=False)) == ["a-b/", "a.py", "a/", "a0"]
    assert list(files.beneath("a/", ignored=True)) == ["b.py", "build/", "c/"]
    assert list(files.beneath("a/build/", ignored=True)) == []


def test_an_old_list_is_freed_at_once():
    gc.disable()
    try:
        files = Files(PATHS, PATHS)
        assert files.matches(Question("a")).files == 3
        watched = weakref.ref(files)
        del files
        assert watched() is None
    finally:
        gc.enable()
