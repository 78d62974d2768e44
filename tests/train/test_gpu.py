"""Training on a CUDA device. These tests are skipped on a machine without one."""

import pytest
import torch

import kaos_agents
import kaos_train
from command_line import TINY_RULES, TINY_RUN
from kaos_train._config import load_config
from kaos_train._learn.buffer import RolloutTensors
from kaos_train._learn.loss import Objective
from kaos_train._learn.trainer import Trainer
from kaos_train._runs import UserCode
from own_modules import Remembering
from own_objectives import Guessing, by_progress, fewer_cards, guess_hands
from tiny_runs import metric, state, train

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("scratch_folder", "no_curves"),
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device"),
]
every_learner = pytest.mark.parametrize(
    ("overrides", "code"),
    [
        (["network.kind=offers", "ppo.optimizer=soap", "ppo.focus=0.3"], {}),
        (["network.kind=offers_v1", "network.critic=state"], {"loss": fewer_cards}),
        (["network.kind=offers", "network.memory=4"], {"reward": by_progress}),
        (["ppo.optimizer=soap"], {"network": Guessing, "loss": guess_hands}),
    ],
    ids=["offers", "critic and loss", "memory and reward", "module and loss"],
)


def rolled_out(device, overrides, code):
    code = UserCode(**code)
    config = load_config(TINY_RUN, [*overrides, f"device={device}", *code.assignments()])
    trainer = Trainer(config, code=code)
    trainer.start()
    model = trainer.model
    _, callback = model._setup_learn(64, [], reset_num_timesteps=False)
    model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)
    model.policy.set_training_mode(True)
    (batch,) = model._minibatches(RolloutTensors(model.rollout_buffer))
    return model, batch


@every_learner
def test_it_computes_the_gradient_of_the_cpu(overrides, code):
    def results(device):
        model, batch = rolled_out(device, overrides, code)
        metrics = model.backend.backward(batch, Objective(0.2, 0.5, 0.02, 0.03), 0.5)
        assert metrics.device.type == batch.observation.device.type == device
        return [metrics.float().cpu(), *(p.grad.cpu() for p in model.policy.parameters())]

    torch.testing.assert_close(results("cuda"), results("cpu"), rtol=2e-3, atol=1e-5)


@every_learner
def test_a_minibatch_never_waits_for_the_device(overrides, code):
    model, batch = rolled_out("cuda", overrides, code)

    def update():
        model.backend.backward(batch, Objective(0.2, 0.5, 0.02, 0.03), 0.5)
        model.policy.optimizer.step()

    update()  # copies the rollout to the device, and computes SOAP's first bases on the CPU
    torch.cuda.set_sync_debug_mode("error")
    try:
        update()
        with pytest.raises(RuntimeError, match="synchroniz"):
            batch.returns.sum().item()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@every_learner
def test_a_run_moves_between_the_devices(overrides, code):
    folder = train(TINY_RUN, overrides=[*overrides, "device=cuda"], steps=128, **code)
    for steps, device in (192, "cpu"), (256, "cuda"):
        train(resume=folder, overrides=[f"device={device}"], steps=steps, **code)
    assert state(folder)[1]["steps"] == 256
    policy = kaos_agents.load(folder, "kaos", network=code.get("network"))
    assert kaos_train.evaluate(policy, "kaos", against="random", games=4, **TINY_RULES)[0].games


def test_a_recurrent_module_minimises_a_term():
    overrides = ["device=cuda", "ppo.learning_rate=0.03", "steps=640"]
    folder = train(TINY_RUN, overrides=overrides, network=Remembering, loss=fewer_cards)
    term = metric(folder, "train/extra_loss")
    assert term[-1] < term[0] - 0.5
