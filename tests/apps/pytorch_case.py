"""PyTorch on `cuda`, against PyTorch on `cpu`. Arguments name the classes or tests to run."""

import copy
import os
import tempfile
import unittest

import torch
from networks_for_pytorch import ResNet18, images, small_convolutional, small_transformer
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel


def results_and_gradients(module, inputs, device):
    module = copy.deepcopy(module).to(device)
    inputs = inputs.to(device, copy=True).requires_grad_()
    output = module(inputs)
    output.square().sum().backward()
    return [output, inputs.grad, *(parameter.grad for parameter in module.parameters())]


class Case(unittest.TestCase):
    def setUp(self):
        self.assertTrue(torch.cuda.is_available() and torch.backends.cudnn.is_acceptable(torch.empty(1, device="cuda")))
        torch.manual_seed(0)

    def close(self, got, expected, tolerance=1e-3):
        torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance, check_device=False, check_dtype=False)

    def same_on_both(self, module, inputs, tolerance=1e-3):
        self.close(*(results_and_gradients(module, inputs, device) for device in ("cuda", "cpu")), tolerance)


class Small(Case):
    def test_convolutional_network(self):
        self.same_on_both(small_convolutional(), images(2, 8))

    def test_transformer(self):
        with sdpa_kernel(SDPBackend.MATH):
            self.same_on_both(small_transformer(), torch.randn(2, 6, 32), 1e-2)


class FusedAttention(Case):
    def test_transformer(self):
        self.same_on_both(small_transformer(), torch.randn(2, 6, 32), 1e-2)


class Training:
    def __init__(self, device, dtype):
        torch.manual_seed(0)
        self.batch, self.classes = torch.randn(8, 3, 64, 64).to(device, dtype), torch.arange(8).to(device)
        self.model = ResNet18().to(device, dtype)
        self.optimiser = torch.optim.SGD(self.model.parameters(), lr=1e-4, momentum=0.9)

    def step(self):
        self.optimiser.zero_grad()
        loss = functional.cross_entropy(self.model(self.batch), self.classes)
        loss.backward()
        self.optimiser.step()
        return loss.item()

    def gradient(self):
        return torch.cat([parameter.grad.cpu().flatten() for parameter in self.model.parameters()])


class Models(Case):
    @torch.no_grad()
    def test_resnet_classes(self):
        model, batch = ResNet18().eval(), images(4, 224)
        expected, got = model(batch), model.cuda()(batch.cuda())
        self.assertEqual(got.topk(5).indices.tolist(), expected.topk(5).indices.tolist())
        self.close(got, expected)

    def test_resnet_training(self):
        """In f32, a last bit can flip a ReLU, and `cpu` itself drifts 5% from f64. So `cpu` checks each step afresh."""
        cuda, cpu = Training("cuda", torch.float32), Training("cpu", torch.float32)
        losses = []
        for _ in range(20):
            cpu.model.load_state_dict(cuda.model.state_dict())
            losses.append(cuda.step())
            self.close(losses[-1], cpu.step(), 1e-4)
            self.assertLess((cuda.gradient() - cpu.gradient()).norm() / cpu.gradient().norm(), 0.02)
        self.assertLess(losses[-1], losses[0] / 10)

    def test_resnet_training_in_doubles(self):
        cuda, cpu = Training("cuda", torch.float64), Training("cpu", torch.float64)
        self.close([cuda.step() for _ in range(20)], [cpu.step() for _ in range(20)], 1e-9)

    @torch.no_grad()
    def test_gpt2(self):
        from transformers import AutoModelForCausalLM, AutoTokenizer

        prompt = AutoTokenizer.from_pretrained("distilbert/distilgpt2")(
            "The best way to learn a language", return_tensors="pt"
        )
        model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", attn_implementation="sdpa")

        def generate():
            return model.generate(**prompt, max_new_tokens=16, do_sample=False).tolist()

        text, chances = generate(), model(**prompt).logits.softmax(-1)
        model.cuda()
        prompt = prompt.to("cuda")
        self.assertEqual(generate(), text)
        model.half()
        for fused in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
            with sdpa_kernel(fused):
                self.close(model(prompt.input_ids).logits.float().softmax(-1), chances, 0.03)
        self.assertEqual(len(generate()[0]), len(text[0]))


class Packed(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x):
        return self.network(nn.utils.rnn.pack_padded_sequence(x, [5, 3, 2]))[0].data


class Layers(Case):
    def test_convolutions(self):
        self.same_on_both(nn.Conv1d(4, 6, 3, dilation=2, groups=2), torch.randn(2, 4, 11))
        self.same_on_both(
            nn.ConvTranspose2d(4, 2, 3, 2, 1, 1), torch.randn(2, 4, 5, 5).to(memory_format=torch.channels_last)
        )
        self.same_on_both(nn.Conv3d(2, 3, 2, 2), torch.randn(1, 2, 4, 5, 6))

    def test_fused_convolution(self):
        x, w, bias = torch.randn(1, 4, 6, 6), torch.randn(4, 4, 3, 3), torch.randn(4)
        got = torch.cudnn_convolution_add_relu(x.cuda(), w.cuda(), x.cuda(), 2, bias.cuda(), (1, 1), (1, 1), (1, 1), 1)
        self.close(got, (functional.conv2d(x, w, bias, padding=1) + 2 * x).relu())

    def test_recurrent(self):
        for network in (nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3), nn.GRU(4, 6, 2), nn.RNN(4, 6, bias=False)):
            self.same_on_both(Packed(network), torch.randn(5, 3, 4))

    def test_ctc_and_sampling(self):
        def compute(device, x, theta):
            x, theta = x.to(device, copy=True).requires_grad_(), theta.to(device, copy=True).requires_grad_()
            grid = functional.affine_grid(theta, x.shape, align_corners=True)
            logs = functional.grid_sample(x, grid, align_corners=True)[:, 0].transpose(0, 1).log_softmax(2)
            loss = functional.ctc_loss(logs, torch.tensor([1, 2, 2, 3], dtype=torch.int32), [6, 6], [3, 1])
            return loss, torch.autograd.grad(loss, (x, theta))

        inputs = torch.randn(2, 1, 6, 4), torch.randn(2, 2, 3) / 2
        self.close(compute("cuda", *inputs), compute("cpu", *inputs))


def train_in_parallel(rank, meeting, batches, results):
    torch.distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    torch.manual_seed(1)
    model = nn.parallel.DistributedDataParallel(nn.Linear(8, 4).cuda())
    train(model, batches[rank].cuda())
    results[rank] = model.module.weight.detach().cpu()
    torch.distributed.destroy_process_group()


def train(model, batch):
    optimiser = torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(3):
        optimiser.zero_grad()
        model(batch).square().mean().backward()
        optimiser.step()


class Features(Case):
    def test_fft(self):
        for size in (64, 120, 127, 1009, 2 * 4099):
            with self.subTest(size):
                x = torch.randn(2, size)
                self.close(torch.fft.fft(x.cuda().cfloat(), norm="ortho"), torch.fft.fft(x, norm="ortho"))
                self.close(torch.fft.irfft(torch.fft.rfft(x.cuda()), size), x)
        x = torch.randn(12, 20)
        self.close(torch.fft.fft2(x.cuda()), torch.fft.fft2(x))

    def test_linalg(self):
        linalg = torch.linalg
        functions = (linalg.inv, linalg.cholesky, linalg.det, linalg.eigvalsh, linalg.svdvals)
        for batch in ((), (3,)):
            a = torch.randn(*batch, 12, 12)
            a = a @ a.mT / 12 + torch.eye(12)
            for function in (*functions, lambda m: linalg.solve(m, m.sin()), lambda m: torch.matmul(*linalg.qr(m))):
                with self.subTest(function=function.__name__, batch=batch):
                    self.close(function(a.cuda()), function(a))

    def test_autocast(self):
        model, batch = small_convolutional(), images(2, 8)
        expected = model(batch)
        for dtype in (torch.float16, torch.bfloat16):
            with torch.autocast("cuda", dtype):
                got = model.cuda()(batch.cuda())
            got.sum().backward()
            self.assertEqual(got.dtype, dtype)
            self.close(got, expected, 0.03)

    @torch.no_grad()
    def test_graph(self):
        model, first, second = small_convolutional().eval(), images(2, 8).cuda(), images(2, 8)
        expected, graph = model(second), torch.cuda.CUDAGraph()
        model.cuda()(first)
        with torch.cuda.graph(graph):
            output = model(first)
        first.copy_(second)
        graph.replay()
        self.close(output, expected)

    def test_compile(self):
        def function(x, w):
            return functional.layer_norm((x @ w).sin() + 1, (16,)).softmax(1)

        x, w = torch.randn(8, 16), torch.randn(16, 16)
        self.close(torch.compile(function, fullgraph=True)(x.cuda(), w.cuda()), function(x, w))

    def test_distributed(self):
        batches, results = torch.randn(2, 5, 8), torch.zeros(2, 4, 8).share_memory_()
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(train_in_parallel, (f"{folder}/meeting", batches, results), nprocs=2)
        torch.manual_seed(1)
        train(model := nn.Linear(8, 4), batches)
        self.close(results, model.weight.detach().expand(2, 4, 8))


if __name__ == "__main__":
    unittest.main()
