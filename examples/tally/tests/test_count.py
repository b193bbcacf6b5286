import unittest

from tally.count import count


class CountTest(unittest.TestCase):
    def test_the_most_frequent_word_comes_first(self):
        self.assertEqual(count("so very, very good")[0], ("very", 2))
