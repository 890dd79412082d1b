# -*- coding: utf-8 -*-
"""String-heavy Python 2. Prints, for each workload, its best CPU time and a digest of its result."""
import collections
import csv
import cStringIO
import hashlib
import json
import random
import re
import sys
import time
import urllib

random.seed(1)
WORDS = [''.join(random.choice('etaoinshrdlu') for _ in range(random.randint(2, 9))) for _ in range(3000)]
WORDS += ['café', 'naïve', 'Zürich'] * 10
LINES = [' '.join(random.choice(WORDS) for _ in range(12)) + '\n' for _ in range(20000)]
LOG = ['10.0.%d.%d - - [01/Jan/2015:10:%02d:00] "GET /%s/%s?n=%d HTTP/1.1" %d %d\n' % (
    n % 7, n % 250, n % 60, random.choice(WORDS), random.choice(WORDS), n, random.choice([200, 200, 404]), n * 7 % 9000)
    for n in range(20000)]
ROWS = [', '.join([random.choice(WORDS), str(n), '%.2f' % (n * 0.37), random.choice(WORDS)]) + '\n' for n in range(20000)]
REQUEST = re.compile(r'(\S+) \S+ \S+ \[(.*?)\] "(\w+) (\S+) \S+" (\d+) (\d+)')
PUNCTUATION = re.compile(r'[^\w\s]')


def word_count():
    def split_words((offset, line)):
        for word in line.split():
            yield word, 1

    def sum_counts(word, values):
        yield '%s\t%d\n' % (word, sum(int(v) for v in values))

    groups = collections.defaultdict(list)
    for record in enumerate(LINES):
        for word, n in split_words(record):
            groups[word].append(n)
    return sorted(line for word, values in groups.iteritems() for line in sum_counts(word, values))


def parse_log():
    totals = {}
    for line in LOG:
        address, when, method, path, status, size = REQUEST.match(line).groups()
        if int(status) < 400 and not path.startswith('/static'):
            key = '%s:%s' % (address, path.split('?')[0].strip('/').split('/')[0].lower())
            totals[key] = totals.get(key, 0) + int(size) / 1024
    return sorted(totals.items())


def clean_fields():
    out = []
    for row in ROWS:
        name, number, price, city = [field.strip() for field in row.split(',')]
        if len(name) > 2 and float(price) >= 1:
            out.append('\t'.join([name.upper(), str(int(number) + 1), price, city.title().replace('E', 'e')[:1].lower()]))
    return len(out)


def normalise_text():
    out = []
    for line in LINES:
        text = re.sub(r'\s+', ' ', PUNCTUATION.sub('', line)).strip()
        out.append(len(re.findall(r'\bt\w+', text)))
    return out


def recode():
    out = []
    for line in LINES:
        for field in line.decode('utf-8').split(u' ', 3):
            if isinstance(field, unicode):
                out.append(field.lower().encode('utf-8'))
    return out


def format_report():
    out = []
    for n, word in enumerate(WORDS * 8):
        out.append('%s has %d letters, %s' % (word, len(word), n))
        out.append('{0}-{1:>6}'.format(word, n))
        out.append('%(word)s=%(n)s' % {'word': word, 'n': n})
        out.append(word + ':' + str(n))
    return out


def scan_characters():
    total = 0
    for line in LINES[:4000]:
        for character in line:
            if 'a' <= character <= 'm':
                total = (total * 31 + ord(character)) % 1000003
    return total


def json_lines():
    out = []
    for n, line in enumerate(LINES[:8000]):
        record = json.loads(json.dumps({'id': n, 'text': line, 'tags': line.split()[:3]}))
        out.append(record['text'].encode('utf-8'))
    return out


def csv_rows():
    output = cStringIO.StringIO()
    writer = csv.writer(output)
    for row in csv.reader(ROWS):
        writer.writerow([row[3].strip(), row[0], int(row[1])])
    return output.getvalue()


def keys_and_urls():
    return [(hashlib.md5(line).hexdigest(), urllib.quote(line[:30])) for line in LINES]


def measure(workloads):
    for workload in workloads:
        times = []
        for _ in range(int(sys.argv[1])):
            started = time.clock()
            result = workload()
            times.append(time.clock() - started)
        print workload.__name__, min(times), hashlib.md5(json.dumps(result)).hexdigest()


if __name__ == '__main__':
    measure([word_count, parse_log, clean_fields, normalise_text, recode, format_report, scan_characters, json_lines,
             csv_rows, keys_and_urls])
