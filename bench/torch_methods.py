"""The losses, optimisers and teacher updates of the benchmarks' manifests in PyTorch."""

import math
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_networks import Compiler, SmallVit, call, projector, resnet


class Lars:
    """As in solo-learn. Weight tensors get their decay and their own rate, and fused SGD does the rest."""

    DECAY = 1e-4
    TRUST = 0.02

    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        tensors = list(parameters)
        self.rate = rate
        self.weights = [tensor for tensor in tensors if tensor.ndim > 1]
        self.sgd = torch.optim.SGD(tensors, rate, momentum=0.9, fused=True)

    def step(self) -> None:
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        with torch.no_grad():
            sizes, slopes = (torch.stack(torch._foreach_norm(part)) for part in (self.weights, gradients))
            trusted = self.TRUST * sizes / (slopes + self.DECAY * sizes + 1e-8)
            torch._foreach_add_(gradients, self.weights, alpha=self.DECAY)
            torch._foreach_mul_(gradients, (trusted / self.rate).clamp(max=1).unbind())
        self.sgd.step()


Optimiser = torch.optim.Optimizer | Lars


class Method(nn.Module):
    """`forward` takes the views and returns the loss."""

    def view_shapes(self, batch: int) -> list[tuple[int, int, int, int]]:
        raise NotImplementedError

    def make_optimiser(self) -> Optimiser:
        raise NotImplementedError

    def update(self, optimiser: Optimiser) -> None:
        optimiser.step()


def divergence(p: Tensor, q: Tensor, weight: float) -> Tensor:
    """Jensen-Shannon, in which p has the given weight."""
    log_p, log_q, log_mixture = (x.clamp(min=1e-12).log() for x in (p, q, weight * p + (1 - weight) * q))
    return weight * (p * (log_p - log_mixture)).sum() + (1 - weight) * (q * (log_q - log_mixture)).sum()


def domain_means(probabilities: Tensor, side_ratio: float) -> tuple[Tensor, Tensor]:
    """Of the main rows and the side rows of [views, batch, classes]."""
    main_rows = probabilities.shape[1] - round(side_ratio * probabilities.shape[1])
    return probabilities[:, :main_rows].mean((0, 1)), probabilities[:, main_rows:].mean((0, 1))


def barlow_twins_loss(z1: Tensor, z2: Tensor, side_ratio: float, gamma: float) -> Tensor:
    standard1, standard2 = (functional.batch_norm(z, None, None, training=True) for z in (z1, z2))
    correlation = standard1.T @ standard2 / len(z1)
    diagonal = correlation.diagonal()
    redundancy = correlation.square().sum() - diagonal.square().sum()
    main, side = domain_means(torch.stack([z1, z2]).float().softmax(2), side_ratio)
    loss = 0.1 * ((diagonal - 1).square().sum() + 0.0051 * redundancy)
    return loss - gamma * divergence(main, side, 1 - side_ratio)


def spread_penalty(z: Tensor, divisor: int, epsilon: float) -> Tensor:
    """VICReg's variance and covariance terms, from the covariance matrix as in its paper."""
    centred = z.float() - z.float().mean(0)
    variances = centred.square().sum(0) / divisor
    covariance = centred.T @ (centred / divisor)
    off_diagonal = covariance.square().sum() - variances.square().sum()
    return 25 * (1 - (variances + epsilon).sqrt()).relu().mean() + off_diagonal / z.shape[1]


class BarlowTwins(Method):
    """With side information. Each view has its own batch statistics, and so its own pass."""

    def __init__(
        self, compiler: Compiler, network: nn.Module, side_ratio: float, gamma: float, uses_lars: bool = False
    ) -> None:
        super().__init__()
        self.network = network
        self.side_ratio = side_ratio
        self.gamma = gamma
        self.uses_lars = uses_lars
        self.embed = compiler(call)
        self.loss = compiler(barlow_twins_loss)

    def view_shapes(self, batch: int) -> list[tuple[int, int, int, int]]:
        return [(batch, 3, 32, 32)] * 2

    def make_optimiser(self) -> Optimiser:
        if self.uses_lars:
            return Lars(self.parameters(), 0.03)
        return torch.optim.AdamW(self.parameters(), 1e-4, fused=True)

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        return self.loss(*(self.embed(self.network, view) for view in views), self.side_ratio, self.gamma)


class VicReg(Method):
    def __init__(self, compiler: Compiler) -> None:
        super().__init__()
        self.network = nn.Sequential(resnet(50, "standard"), projector(2048, [8192] * 3))
        self.embed = compiler(call)
        self.spread = compiler(spread_penalty)

    def view_shapes(self, batch: int) -> list[tuple[int, int, int, int]]:
        return [(batch, 3, 224, 224)] * 2

    def make_optimiser(self) -> Optimiser:
        return Lars(self.parameters(), 0.003)

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        z1, z2 = (self.embed(self.network, view) for view in views)
        spread = self.spread(z1, len(z1) - 1, 1e-4) + self.spread(z2, len(z2) - 1, 1e-4)
        return 25 * functional.mse_loss(z1, z2) + spread


def msn_loss(anchors: Tensor, target: Tensor, prototypes: Tensor, side_ratio: float) -> Tensor:
    def similarities(z: Tensor) -> Tensor:
        return functional.linear(functional.normalize(z), functional.normalize(prototypes)).float()

    targets = (similarities(target).detach() / (0.1 * 0.25)).softmax(1)
    for _ in range(3):
        targets = targets / targets.sum(0).clamp(min=1e-36)
        targets = targets / targets.sum(1, keepdim=True)

    log_predictions = (similarities(anchors) / 0.1).log_softmax(1).view(-1, *targets.shape)
    predictions = log_predictions.exp()
    usage = predictions.mean((0, 1))
    me_max = math.log(len(usage)) + (usage * usage.clamp(min=1e-30).log()).sum()

    p_main, p_side = domain_means(predictions, side_ratio)
    q_main, q_side = domain_means(targets[None], side_ratio)
    crossed = divergence(p_main, q_side, 1 - side_ratio) + divergence(p_side, q_main, side_ratio)
    return -(targets * log_predictions).sum(2).mean() + 3 * me_max - crossed


class MsnNetwork(nn.Module):
    def __init__(self, compiler: Compiler) -> None:
        super().__init__()
        self.encoder = SmallVit(compiler)
        self.head = projector(SmallVit.WIDTH, [2048, 2048, 256], is_transformer_head=True)

    def forward(self, images: Tensor, keep: Tensor | None = None) -> Tensor:
        return call(self.head, self.encoder(images, keep))


class Msn(Method):
    """With side information. The six focal views are one batch."""

    def __init__(self, compiler: Compiler) -> None:
        super().__init__()
        self.student = MsnNetwork(compiler)
        self.teacher = MsnNetwork(compiler).requires_grad_(False)
        self.teacher.load_state_dict(self.student.state_dict())
        self.prototypes = nn.Parameter(torch.empty(1024, 256).uniform_(-1 / 16, 1 / 16))
        self.loss = compiler(msn_loss)

    def view_shapes(self, batch: int) -> list[tuple[int, int, int, int]]:
        return [(batch, 3, 224, 224)] * 2 + [(6 * batch, 3, 96, 96)]

    def make_optimiser(self) -> Optimiser:
        decayed = [tensor for tensor in self.student.parameters() if tensor.ndim > 1]
        others = [tensor for tensor in self.student.parameters() if tensor.ndim == 1]
        groups = [{"params": decayed}, {"params": [*others, self.prototypes], "weight_decay": 0}]
        return torch.optim.AdamW(groups, 1e-4, weight_decay=0.01, fused=True)  # type: ignore[arg-type]

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        whole, masked, focal = views
        with torch.no_grad():
            target = self.teacher(whole)
        patches = SmallVit.GRID**2
        keep = torch.randperm(patches, device=masked.device)[: patches // 4]
        anchors = torch.cat([self.student(masked, keep), self.student(focal)])
        return self.loss(anchors, target, self.prototypes, 0.25)

    def update(self, optimiser: Optimiser) -> None:
        nn.utils.clip_grad_norm_(self.student.parameters(), 3, foreach=True)
        optimiser.step()
        with torch.no_grad():
            torch._foreach_lerp_([*self.teacher.parameters()], [*self.student.parameters()], 1 - 0.996)


class Splicer(Method):
    """The channels share a backbone, but each has its own batch statistics, and so its own pass."""

    CHANNELS = 19
    CHUNK = 8192 // CHANNELS

    def __init__(self, compiler: Compiler) -> None:
        super().__init__()
        head = projector(512, [8192, 8192, self.CHANNELS * self.CHUNK])
        self.whole = nn.Sequential(resnet(18, "standard", self.CHANNELS), head)
        shared = resnet(18, "standard", 1)
        self.partners = nn.ModuleList(
            nn.Sequential(shared, projector(512, [self.CHUNK] * 3)) for _ in range(self.CHANNELS)
        )
        self.embed = compiler(call)
        self.spread = compiler(spread_penalty)

    def view_shapes(self, batch: int) -> list[tuple[int, int, int, int]]:
        return [(batch, self.CHANNELS, 64, 64)] + [(batch, 1, 64, 64)] * self.CHANNELS

    def make_optimiser(self) -> Optimiser:
        return torch.optim.Adam(self.parameters(), 1e-5, fused=True)

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        whole = self.embed(self.whole, views[0])
        loss = self.spread(whole, len(whole), 1e-5)
        for chunk, partner, view in zip(whole.chunk(self.CHANNELS, 1), self.partners, views[1:], strict=True):
            z = self.embed(partner, view)
            loss = loss + 25 * functional.mse_loss(chunk, z) + self.spread(z, len(z), 1e-5)
        return loss


def small_network() -> nn.Module:
    return nn.Sequential(resnet(10, "small", width=16), projector(128, [256] * 3))


def cifar_network() -> nn.Module:
    return nn.Sequential(resnet(18, "cifar"), projector(512, [2048] * 3))


# Learning rates are constant and low, as in the first steps of a warm-up.
METHODS: dict[str, Callable[[Compiler], Method]] = {
    "small": lambda compiler: BarlowTwins(compiler, small_network(), 0.25, 1280),
    "resnet18": lambda compiler: BarlowTwins(compiler, cifar_network(), 0.125, 10),
    "paper": lambda compiler: BarlowTwins(compiler, cifar_network(), 0.125, 1280, uses_lars=True),
    "resnet50": VicReg,
    "vit": Msn,
    "splicer": Splicer,
}
