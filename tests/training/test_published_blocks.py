"""Each part of YOLO_EC and MRS-YOLO against its paper's equations."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from wastelens.training.costs import gigaflops, parameter_count
from wastelens.training.designs import MrsYolo, YoloEc
from wastelens.training.networks import yolo_ec_loss
from wastelens.training.networks.anchors import fit_anchors
from wastelens.training.networks.catalogue import build
from wastelens.training.networks.coordinate_attention import CoordinateAttention
from wastelens.training.networks.cp_block import CP, Cutting, PoolAttention
from wastelens.training.networks.geometry import complete_iou
from wastelens.training.networks.layers import answers_of, pyramid_pooled
from wastelens.training.networks.mrs_yolo_loss import Slide
from wastelens.training.networks.repvit import RepVitBlock

ANCHORS = tuple((4.0 * 1.5**n, 4.0 * 1.5**n) for n in range(9))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def scrambled(module):
    for values in module.state_dict().values():
        if values.is_floating_point():
            values.uniform_(0.1, 0.5)
    return module.eval().requires_grad_(False)


def test_coordinate_attention_follows_equations_11_to_16():
    block, x = CoordinateAttention(6).eval().requires_grad_(False), torch.randn(1, 6, 3, 5)

    def gate(means, layer):
        return layer(functional.hardswish(block.norm(block.squeeze(means.view(1, 6, 1, 1)))))

    y = block(x)
    for i, j in np.ndindex(3, 5):
        g_h = gate(x[0, :, i].sum(1) / 5, block.row_gate).sigmoid().flatten()
        g_w = gate(x[0, :, :, j].sum(1) / 3, block.column_gate).sigmoid().flatten()
        torch.testing.assert_close(y[0, :, i, j], x[0, :, i, j] * g_h * g_w)


def test_spp_stacks_maxima_over_1_5_9_and_13_cells():
    x = torch.randn(1, 2, 15, 11)
    maxima = [functional.max_pool2d(x, side, 1, side // 2) for side in (1, 5, 9, 13)]
    assert pyramid_pooled(x).equal(torch.cat(maxima, 1))


def test_complete_iou_of_a_worked_example():
    found, true = torch.tensor([[0.0, 0, 40, 20]]), torch.tensor([[20.0, 0, 40, 40]])
    iou, shape = 1 / 3, 4 / math.pi**2 * (math.atan(2) - math.atan(0.5)) ** 2
    expected = iou - 200 / 3200 - shape**2 / (1 - iou + shape)
    assert complete_iou(found, true).item() == pytest.approx(expected, abs=1e-4)
    assert complete_iou(true, true).item() == pytest.approx(1)


def test_anchors_settle_on_the_sizes_that_occur():
    sizes = torch.tensor(ANCHORS) * torch.tensor([1.0, 2.0])
    noisy = sizes.repeat(40, 1) * (1 + 0.02 * torch.randn(360, 2))
    assert np.array(fit_anchors(noisy)) == pytest.approx(sizes.numpy(), rel=0.03)
    assert fit_anchors(torch.tensor([[9.0, 7.0]])) == ((9, 7),) * 9


def test_an_item_goes_to_fitting_anchors_in_the_cell_of_its_centre():
    anchors = torch.tensor([[[8.0, 8]], [[40, 40]], [[300, 300]]])
    true = torch.tensor([[30.0, 0, 70, 40], [95, 63, 96, 64]])
    rows, guesses = yolo_ec_loss.assign(true, [(12, 8), (6, 4), (3, 2)], anchors)
    assert (rows.tolist(), guesses.tolist()) == ([0, 1], [96 + 1 * 6 + 3, 95])


def test_yolo_ec_keeps_the_pretrained_weights_outside_its_attention():
    theirs, ours = (
        build(YoloEc(anchors=ANCHORS, attention=kind), 4, pretrained=True).backbone.state_dict()
        for kind in ("squeeze-excitation", "coordinate")
    )
    assert all(ours[key].equal(theirs[key]) for key in theirs if ".se." not in key)
    assert sum(key.endswith("row_gate.weight") for key in ours) == 23


def test_pool_attention_follows_equations_6_to_8():
    block, x = scrambled(PoolAttention()), torch.randn(2, 4, 3, 5)
    expected = 0
    for omega, over in zip(block.weight_logits.sigmoid(), ((2, 3), (1, 3), (1, 2)), strict=True):
        pools = [x.mean(over, True), x.amax(over, True), x.std(over, correction=0, keepdim=True)]
        out = sum(w * pool for w, pool in zip(omega, pools, strict=True)) + sum(pools) / 3
        expected = expected + x / (1 + (-out).exp()) / 3
    torch.testing.assert_close(block(x), expected)


def test_cutting_learns_thresholds_that_split_images_in_three_by_their_deviation():
    x = torch.randn(1, 4, 8, 8) * torch.arange(1.0, 7).view(6, 1, 1, 1) + 5
    cutting = Cutting()
    for _ in range(150):
        cutting(x)
    deviations = x.std((2, 3), correction=0).mean(1).numpy()
    assert cutting.thresholds == pytest.approx(np.quantile(deviations, [1 / 3, 2 / 3]), rel=0.01)
    assert cutting.eval()(x).tolist() == [1, 1, 2, 2, 3, 3]


def test_a_cp_block_cuts_each_image_by_itself():
    block = CP(8, 16, 1, True, 1.0, pool_attention=True, cutting=True).eval().requires_grad_(False)
    x = torch.randn(1, 8, 6, 6) * torch.tensor([0.1, 2, 40]).view(3, 1, 1, 1)
    block.cutting.thresholds = torch.tensor([0.1, 2])
    together = block(x)
    torch.testing.assert_close(together, torch.cat([block(one[None]) for one in x]))
    for changed_cut, unchanged in ((2, [True, True, False]), (1, [True, False, False])):
        scrambled(block.segments[changed_cut])
        assert [a.equal(b) for a, b in zip(block(x), together, strict=True)] == unchanged


def test_slide_weights_follow_equation_2():
    weights = Slide("fixed")(torch.tensor([0.1, 0.39, 0.45, 0.5, 0.8]))
    assert weights == pytest.approx([1, 1, math.exp(0.5), math.exp(0.5), math.exp(0.2)])
    assert Slide("none")(torch.tensor([0.45])) == 1


def test_the_slide_threshold_follows_equations_3_to_5():
    slide, mean = Slide("iou"), 0.5
    slide.updates += 1000
    for step, iou in enumerate((0.9, 0.2, 0.7), 1001):
        weight = slide(torch.tensor([iou - 0.05, iou + 0.05]))
        d = 0.999 * (1 - math.exp(-step / 2000))
        mean = d * mean + (1 - d) * iou
        assert slide.mean_iou.item() == pytest.approx(mean, abs=1e-5)
    assert weight[1].item() == pytest.approx(math.exp(1 - 0.75))


def test_fusing_repvit_leaves_one_branch_and_the_same_answer():
    block, x = scrambled(RepVitBlock(16, 32)), torch.randn(2, 16, 5, 4)
    before = block(x)
    block.fuse()
    assert isinstance(block.cell_mixer, torch.nn.Conv2d)
    torch.testing.assert_close(block(x), before)


def test_separate_category_scores_keep_their_confidence():
    scores = torch.tensor([[[0.6, 0.1, 0.0]]])
    _, presence, categories = answers_of(torch.zeros(1, 1, 4), scores)
    torch.testing.assert_close(presence[..., None] * categories, scores, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("design", "millions", "flops", "tolerance"),
    [
        (MrsYolo(), 4.33, 7.4, 0.15),
        (MrsYolo(block="c2f", repvit=False), 3.01, 8.1, 0.01),
        (YoloEc(anchors=ANCHORS), 66.5 / 4, None, 0.02),
        (YoloEc(anchors=ANCHORS, backbone="cspdarknet53"), 256.3 / 4, None, 0.01),
    ],
)
def test_sizes_agree_with_the_papers(design, millions, flops, tolerance):
    network = build(design, 10, pretrained=False)
    assert parameter_count(network) / 1e6 == pytest.approx(millions, rel=tolerance)
    if flops:
        assert gigaflops(network, 640) == pytest.approx(flops, rel=tolerance)
