"""The transducer's features of one path, written out plainly: no states, no lattice, no kernels."""

from collections import Counter

from structlat.kernels import layouts as layout

WORD = (1 << 64) - 1


def mix(seed, value):
    mixed = ((seed ^ value) * 0x9E3779B97F4A7C15) & WORD
    return ((mixed ^ (mixed >> 29)) + 0x2545F4914F6CDD1D) & WORD


def context(index, template, views, t):
    view, low, high, _, _, trait = template
    if t + low < -1 or t + high >= len(views[0]):
        return 0
    window, seed = 0, mix(1, index)
    for place in range(t + low, t + high + 1):
        window = window * 0x2545F4914F6CDD1D + (views[view][place] + 1 if place >= 0 else -1)
    return mix(mix(seed, (window + (trait < 0) * (seed | 1) * views[0][t]) & WORD), seed) | 1


def packed(values, bits, most):
    return sum(value << bits * age for age, value in enumerate(values[::-1][:most]))


def sounds_of(phones, facts):
    vowels = [p + 1 for p in phones if facts[p][0]]
    return (
        packed([p + 1 for p in phones], layout.PHONE_BITS, 2)
        | packed(vowels, 0, 1) << layout.VOWEL_SHIFT
        | min(sum(facts[p][1] for p in phones), 2) << layout.MARK_SHIFT
    )


def weight_indices(model):
    if not hasattr(model, "listed"):
        vars(model)["listed"] = {
            (key, bit): model.shared_size + start + (mask % (1 << bit)).bit_count()
            for bucket in model.table.reshape(-1, 16).tolist()
            for key, start, mask in zip(bucket[:5], bucket[5:10], bucket[10:15], strict=True)
            for bit in range(31)
            if mask >> bit & 1
        }
    return model.listed


def transducer_features(model, spellings, word, slots):
    views = spellings.views[:, spellings.spans[word] : spellings.spans[word + 1]].tolist()
    features, phones, slots = Counter(), [], [int(slot) for slot in slots]
    for t, slot in enumerate(slots):
        reading = model.slots[views[0][t]][slot]
        sounds = sounds_of(phones, model.alphabet.phone_facts.tolist())
        for index, template in enumerate(model.templates.tolist()):
            key, (order, seen, trait) = context(index, template, views, t), template[3:]
            if not key:
                continue
            if order or seen:
                history = packed([1, *(s + 1 for s in slots[:t])], layout.SLOT_BITS, order)
                key = mix(mix(key, history), sounds & seen) | 1
            if trait >= 0:
                place = model.machine.slot_start[views[0][t]] + slot
                code = int(model.machine.slot_traits[trait, place])
                features[((key >> 32) + code) % model.shared_size] += 1
                continue
            row = (key >> 33 << 1 | (order > 0)) + slot // 31 * 0x3C6EF372
            if (found := weight_indices(model).get((row % (1 << 32), slot % 31))) is not None:
                features[found] += 1
        phones += model.readings[reading]
    return features
