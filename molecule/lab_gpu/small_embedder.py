"""A script for a release's Python: `small_embedder.py FOLDER` writes an embedding model with random weights.

It has BERT-large's widths at four layers, in the files of Sentence Transformers.
"""

import json
import string
import sys
from pathlib import Path

import torch
import transformers

WIDTH, CONTEXT = 1024, 512
MODULES = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}


def write(folder: Path) -> None:
    torch.manual_seed(0)
    characters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{one}" for one in characters)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=CONTEXT).save_pretrained(folder)
    widths = {"hidden_size": WIDTH, "num_attention_heads": 16, "intermediate_size": 4 * WIDTH}
    config = transformers.BertConfig(num_hidden_layers=4, max_position_embeddings=CONTEXT, **widths)
    transformers.BertModel(config).save_pretrained(folder)
    settings = {
        "modules.json": [
            {"idx": number, "name": str(number), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for number, (kind, path) in enumerate(MODULES.items())
        ],
        "sentence_bert_config.json": {"max_seq_length": CONTEXT, "do_lower_case": True},
        "1_Pooling/config.json": {"word_embedding_dimension": WIDTH, "pooling_mode_cls_token": True},
    }
    for name, content in settings.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
