# -*- coding: utf-8 -*-
"""Tight loops over one or two string operations each, which show the loader's cost at its worst."""
import base64
import collections
import csv
import cStringIO
import re
import string
import StringIO
import urllib
import urlparse

from strings import LINES, LOG, PUNCTUATION, ROWS, WORDS, measure


class Record(object):
    def __init__(self, name, n):
        self.name, self.n, self.price = name, n, n * .37


RECORDS = [Record(word, n) for n, word in enumerate(WORDS * 6)]
FEW = LINES[:3000]
BY_POSITION, BY_NUMBER, BY_KEY = '%s: %s', '{0}: {1}', '%(name)s: %(n)d'


def ngrams():
    c = collections.defaultdict(int)
    for line in FEW:
        w = line.lower().split()
        for i in xrange(len(w) - 1):
            c[' '.join(w[i:i+2])] += 1
    return sorted(c.items())


def tokenizer():
    out = []
    for line in LOG[:1500]:
        i, n = 0, len(line)
        while i < n:
            j = i
            while j < n and line[j].isalnum():
                j += 1
            if j > i: out.append(line[i:j])
            i = j + 1
    return out


def caesar():
    out = []
    for line in FEW[:1500]:
        out.append(''.join(chr((ord(c) - 97 + 3) % 26 + 97) if c.isalpha() else c for c in line))
    return len(out)


def levenshtein():
    t = 0
    for a, b in zip(WORDS[:1500], WORDS[1:]):
        prev = range(len(b) + 1)
        for i, x in enumerate(a):
            cur = [i + 1]
            for j, y in enumerate(b):
                cur.append(min(prev[j + 1] + 1, cur[j] + 1, prev[j] + (x != y)))
            prev = cur
        t += prev[-1]
    return t


def anagrams():
    d = {}
    for w in WORDS[:3000] * 8:
        d.setdefault(''.join(sorted(w)), []).append(w)
    return len(d)


def strip_words():
    return [w.strip(string.punctuation).lower() for line in FEW for w in line.rstrip().split(' ')]


def translate():
    t = string.maketrans('abc', 'xyz')
    return [line.translate(t, '.,').translate(None, string.punctuation) for line in LINES]


def concat():
    out = []
    for line in FEW:
        s = ''
        for n, w in enumerate(line.split()):
            s += '<td id="' + str(n) + '">' + w.replace('&', '&amp;') + '</td>'
        out.append(s)
    return out


def percent_fields():
    return ['%s\t%s\t%d' % (r.name, r.n, r.n) for r in RECORDS] + ['<%s>' % r.name for r in RECORDS]


def percent_floats():
    return ['%s %.2f' % (r.price, r.price) for r in RECORDS] + [str(r.price) for r in RECORDS]


def format_fields():
    return ['{} {:.2f} {n}'.format(r.name, r.price, n=r.n) for r in RECORDS]


def percent_variable():
    return [BY_POSITION % (r.name, r.n) for r in RECORDS] + [BY_KEY % r.__dict__ for r in RECORDS]


def format_variable():
    return [BY_NUMBER.format(r.name, r.n) for r in RECORDS]


def percent_unicode():
    return [u'%s: %s' % (r.name, r.n) for r in RECORDS if r.n % 3030 < 3000]


def percent_hex():
    return [''.join('%02x' % ord(c) for c in w) for w in WORDS * 3]


def reprs():
    return [repr(r.name) + str((r.name, r.n)) for r in RECORDS]


def re_functions():
    return [bool(re.match(r'\d+\.', l)) + bool(re.search('GET /e', l)) + len(re.split(r'[ /]', l, 2))
            for l in LOG[:8000]]


def re_sub_words():
    return [PUNCTUATION.sub('', w) for w in WORDS * 10]


def splits():
    return [(l.split(None, 1)[0], l.rsplit(' ', 2)[1], l.split('"')[1].split(' ')[1], l.partition(' ')[0])
            for l in LOG]


def splitlines():
    return [len((a + a).splitlines()) for a in LINES]


def string_io():
    for kind in StringIO, cStringIO:
        f = kind.StringIO()
        for w in WORDS * 10:
            f.write(w)
    return f.getvalue()


def printing():
    f = cStringIO.StringIO()
    for r in RECORDS:
        print >>f, r.name, r.n
    return f.getvalue()


def join_map():
    return [','.join(map(str, (r.n, r.name, 3))) for r in RECORDS]


def parse_integers():
    return sum(int(p[-1]) + int(p[-2]) for p in [l.split() for l in LOG])


def longest():
    return [(max(l.split(), key=len), sorted(l.split())[0]) for l in LINES[:8000]]


def other_codecs():
    return [w.decode('utf-8', 'ignore').encode('ascii', 'replace') + unicode(w, 'utf-8').encode('utf-8') +
            w.decode('latin-1').encode('utf8') for w in WORDS * 6]


def non_ascii():
    return [(w + 'é').decode('utf-8').upper().strip().encode('utf-8') for w in WORDS * 6]


def base64_and_hex():
    return [base64.b64decode(base64.b64encode(l)) + l.encode('hex') for l in LINES[:10000]]


def urls():
    return [urlparse.urlparse('http://a.com/' + w + '?q=1').path + urllib.unquote(w + '%20') +
            urllib.urlencode({'q': w}) for w in WORDS]


def compare_words():
    n = 0
    for l in FEW:
        w = l.split()
        for i in range(1, len(w)):
            if w[i - 1] < w[i] and len(w[i]) > 3: n += 1
    return n


def type_tests():
    return [w if isinstance(w, basestring) and isinstance(w, str) else None for w in WORDS * 20]


def builtin_hash():
    return [hash(w) % 16 for w in WORDS * 10]


def dict_csv():
    o = cStringIO.StringIO()
    w = csv.DictWriter(o, list('abcd'))
    for r in csv.DictReader(ROWS[:8000], list('abcd')): w.writerow(r)
    return o.getvalue()


measure([ngrams, tokenizer, caesar, levenshtein, anagrams, strip_words, translate, concat, percent_fields,
         percent_floats, format_fields, percent_variable, format_variable, percent_unicode, percent_hex, reprs,
         re_functions, re_sub_words, splits, splitlines, string_io, printing, join_map, parse_integers, longest,
         other_codecs, non_ascii, base64_and_hex, urls, compare_words, type_tests, builtin_hash, dict_csv])
