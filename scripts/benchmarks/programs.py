"""Real programs and models with many settings, each of which has a default. All are minimised."""

import io
import lzma
import re
import subprocess
import sysconfig
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.mixed import Mixed, Params
from benchmarks.peers import Kinds
from orchestrator import Choice, Float, Int


def compression(seed: int) -> Mixed:
    """The bytes that LZMA needs for four kinds of data, with eight settings for each."""
    from sklearn.datasets import load_breast_cancer, load_digits, load_sample_image

    samples = {
        "text": Path(sysconfig.get_path("stdlib"), "argparse.py").read_bytes(),
        "photo": load_sample_image("flower.jpg")[200:].tobytes(),
        "table": load_breast_cancer().data.astype(np.float32).tobytes(),
        "digits": load_digits().data.astype(np.uint16).tobytes(),
    }
    finders = {name: getattr(lzma, f"MF_{name}") for name in ("HC3", "HC4", "BT2", "BT3", "BT4")}
    settings: dict[str, Float | Int | Choice] = {
        "lc": Int(0, 4, default=3),
        "lp": Int(0, 4, default=0),
        "pb": Int(0, 4, default=2),
        "nice_len": Int(5, 273, log=True, default=64),
        "depth": Int(1, 256, log=True, default=48),
        "mf": Choice(list(finders), default="BT4"),
        "fast": Choice([False, True], default=False),
        "delta": Int(0, 4, default=0),
    }

    def size(data: bytes, p: Params) -> int:
        delta, fast = p.pop("delta"), p.pop("fast")
        p |= {"mf": finders[p["mf"]], "mode": lzma.MODE_FAST if fast else lzma.MODE_NORMAL}
        p |= {"lp": min(p["lp"], 4 - p["lc"]), "dict_size": 2**16, "id": lzma.FILTER_LZMA2}
        chain = [{"id": lzma.FILTER_DELTA, "dist": delta}, p] if delta else [p]
        return len(lzma.compress(data[:12_000], lzma.FORMAT_RAW, filters=chain))

    return Mixed(
        {f"{name}.{key}": kind for name in samples for key, kind in settings.items()},
        lambda p: sum(
            size(data, {k: p[f"{n}.{k}"] for k in settings}) for n, data in samples.items()
        ),
    )


def jpeg() -> tuple[Kinds, Callable[[Params], tuple[float, float]]]:
    """A JPEG's 64 quantisation steps: its squared error, and its bits per pixel."""
    from PIL import Image
    from sklearn.datasets import load_sample_image

    photo = Image.fromarray(load_sample_image("china.jpg")[100:356, :256]).convert("L")
    standard = io.BytesIO()
    photo.save(standard, "JPEG", quality=50)
    steps = Image.open(standard).quantization[0]  # type: ignore[attr-defined]

    def function(p: Params) -> tuple[float, float]:
        file = io.BytesIO()
        photo.save(file, "JPEG", qtables=[[p[f"q{i}"] for i in range(64)]])
        bits = 8 * file.tell() / 256**2
        return float(np.mean((np.asarray(Image.open(file), float) - photo) ** 2)), bits

    return {f"q{i}": Int(2, 255, log=True, default=steps[i]) for i in range(64)}, function


def quantisation(seed: int) -> Mixed:
    space, error_and_bits = jpeg()
    return Mixed(space, lambda p: float(np.dot(error_and_bits(p), [1, 60])))


def neighbours(seed: int) -> Mixed:
    """Which of 64 pixels a nearest-neighbour rule should see: its soft error on 300 digits."""
    from scipy.spatial.distance import pdist, squareform
    from scipy.special import softmax
    from sklearn.datasets import load_digits

    pixels, labels = (part[::6] for part in load_digits(return_X_y=True))
    pixels = (pixels - pixels.mean(0)) / (pixels.std(0) + 0.1)

    def function(p: Params) -> float:
        seen = pixels * [p[f"use{i}"] for i in range(64)]
        nearness = -p["sharpness"] * squareform(pdist(seen, "sqeuclidean"))
        np.fill_diagonal(nearness, -np.inf)
        return float(np.sum(softmax(nearness, 1) * (labels[:, None] != labels)) / len(labels))

    space: dict[str, Float | Int | Choice] = {"sharpness": Float(0.02, 1, log=True, default=0.2)}
    return Mixed(
        space | {f"use{i}": Choice([False, True], default=True) for i in range(64)}, function
    )


_SOURCE = r"""
typedef struct node { int key, depth; struct node *left, *right; } node;
void *malloc(unsigned long); int printf(const char *, ...);
static int depth(node *n) { return n ? n->depth : 0; }
static node *fix(node *n) {
  int a = depth(n->left), b = depth(n->right); n->depth = 1 + (a > b ? a : b); return n; }
static node *turn(node *n, int left) {
  node *top = left ? n->right : n->left;
  if (left) { n->right = top->left; top->left = fix(n); }
  else { n->left = top->right; top->right = fix(n); }
  return fix(top); }
node *insert(node *n, int key) {
  if (!n) { n = malloc(sizeof *n); *n = (node){key, 1, 0, 0}; return n; }
  if (key < n->key) n->left = insert(n->left, key); else n->right = insert(n->right, key);
  int lean = depth(n->left) - depth(n->right);
  return lean > 1 ? turn(n, 0) : lean < -1 ? turn(n, 1) : fix(n); }
void multiply(int n, float *a, float *b, float *c) {
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) for (int j = 0; j < n; j++)
    c[i * n + j] += a[i * n + k] * b[k * n + j]; }
int interpret(const unsigned char *code, int *top) {
  for (;;) switch (*code++) {
    case 0: return *top;
    case 1: *++top = *code++; break;
    case 2: top--; top[0] += top[1]; break;
    case 3: top--; top[0] *= top[1]; break;
    case 4: code += *top-- ? (signed char)*code : 1; break;
    case 5: for (int i = 0; i < 4; i++) printf("%d\n", top[-i] / 7); break;
    default: return -1; } }
"""


def flags(seed: int) -> Mixed:
    """The bytes of code that gcc makes of a small C file, over 60 of the switches of -O3."""

    def enabled(level: str) -> set[str]:
        listing = subprocess.check_output(["gcc", level, "-Q", "--help=optimizers"], text=True)
        return set(re.findall(r"-f(\S+)\s+\[enabled\]", listing))

    names = np.random.default_rng(0).permutation(sorted(enabled("-O3") - enabled("-O1")))[:60]

    def function(p: Params) -> float:
        words = [f"-f{'' if on else 'no-'}{name}" for name, on in p.items()]
        with TemporaryDirectory() as scratch:
            command = ["gcc", "-O3", *words, "-c", "-xc", "-", "-o", f"{scratch}/o"]
            subprocess.run(command, input=_SOURCE, text=True, check=True, capture_output=True)
            return int(subprocess.check_output(["size", f"{scratch}/o"]).split()[6])

    return Mixed({str(name): Choice([False, True], default=True) for name in names}, function)


def folding(seed: int) -> Mixed:
    """Dill's HP model of a protein: the turns of a chain on a grid, by contacts and overlaps."""
    oily = np.array([letter == "H" for letter in "HHPHPHPHPHHHHPHPPPHPPPHPPPPHPPPHPH"])
    first, second = np.triu_indices(len(oily), 2)
    turns = {"straight": 1, "left": 1j, "right": -1j}

    def function(p: Params) -> float:
        places = np.cumsum([0, *np.cumprod([1, *(turns[p[f"turn{i}"]] for i in range(32))])])
        apart = np.abs(places[first] - places[second])
        pull = (oily[first] & oily[second]) / np.maximum(apart, 1) ** 2
        return float(np.where(apart < 0.5, 2, -pull).sum())

    return Mixed({f"turn{i}": Choice(list(turns), default="straight") for i in range(32)}, function)


PROGRAMS = {
    "lzma-32": compression,
    "jpeg-64": quantisation,
    "pixels-65": neighbours,
    "gcc-60": flags,
    "protein-32": folding,
}
