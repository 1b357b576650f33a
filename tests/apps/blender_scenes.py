"""Small Cycles scenes, each of which reaches another part of its kernels."""

import math
import random

import bpy
import numpy


def add(kind, material, **placement):
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(**placement)
    thing = bpy.context.object
    thing.data.materials.append(material)
    if kind.endswith("sphere"):
        thing.data.shade_smooth()
    return thing


def material(node="BsdfPrincipled", output="Surface", **inputs):
    made = bpy.data.materials.new(node)
    nodes = made.node_tree.nodes
    nodes.remove(nodes["Principled BSDF"])
    shader = nodes.new("ShaderNode" + node)
    shader.name = "shader"
    for name, value in inputs.items():
        shader.inputs[name.replace("_", " ")].default_value = value
    made.node_tree.links.new(shader.outputs[0], nodes["Material Output"].inputs[output])
    return made


def diffuse(*colour):
    return material("BsdfDiffuse", Color=(*colour, 1))


def studio():
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    scene.world = bpy.data.worlds.new("sky")
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.25, 0.3, 0.4, 1)
    bpy.ops.object.camera_add(location=(0, -7, 3), rotation=(math.radians(72), 0, 0))
    scene.camera = bpy.context.object
    bpy.ops.object.light_add(type="AREA", location=(3, -3, 5), rotation=(0.6, 0.5, 0))
    bpy.context.object.data.energy = 500
    bpy.context.object.data.size = 3
    add("plane", diffuse(0.7, 0.7, 0.7), size=20)
    return scene


def diffuse_and_glass():
    add("uv_sphere", material("BsdfGlass", IOR=1.45), location=(0, -1, 0.8), radius=0.8)
    add("cube", diffuse(0.8, 0.15, 0.1), location=(-1.4, 0.8, 0.7), size=1.4, rotation=(0, 0, 0.5))
    gold = material(Base_Color=(0.9, 0.6, 0.2, 1), Metallic=1, Roughness=0.3)
    add("monkey", gold, location=(1.5, 0.7, 0.8), size=1.6, rotation=(0, 0, -0.4))


def image_textures():
    rows, columns = numpy.mgrid[:64, :64]
    pixels = numpy.dstack([(rows // 8 + columns // 8) % 2, rows / 64, columns / 64, numpy.ones((64, 64))])
    ways = [("Linear", "REPEAT", False), ("Closest", "MIRROR", False), ("Cubic", "EXTEND", True)]
    for index, (interpolation, extension, floats) in enumerate(ways):
        image = bpy.data.images.new("pattern", 64, 64, float_buffer=floats)
        image.pixels.foreach_set(pixels.astype(numpy.float32).ravel())
        image.pack()
        surface = diffuse(1, 1, 1)
        nodes, links = surface.node_tree.nodes, surface.node_tree.links
        texture = nodes.new("ShaderNodeTexImage")
        texture.image, texture.interpolation, texture.extension = image, interpolation, extension
        texture.texture_mapping.scale = (2, 2, 2)
        links.new(texture.outputs["Color"], nodes["shader"].inputs["Color"])
        add("uv_sphere", surface, location=(1.6 * (index - 1), 0, 0.75), radius=0.75)


def subsurface_and_volume():
    skin = material(Base_Color=(0.9, 0.5, 0.4, 1), Subsurface_Weight=1, Subsurface_Scale=0.3)
    add("uv_sphere", skin, location=(-1.1, 0, 0.9), radius=0.9)
    smoke = material("VolumePrincipled", "Volume", Color=(0.3, 0.7, 0.9, 1), Density=1.5)
    add("cube", smoke, location=(1.1, 0, 0.85), size=1.6, rotation=(0, 0, 0.4))


def hair_and_instances():
    dice, strands, points = random.Random(1), 300, 5
    hair = bpy.data.hair_curves.new("hair")
    hair.add_curves([points] * strands)
    positions = []
    for _ in range(strands):
        angle, spread = dice.uniform(0, math.tau), dice.uniform(0.1, 1)
        for step in range(points):
            reach = spread * (0.2 + 0.05 * step * step)
            positions += [reach * math.cos(angle), reach * math.sin(angle), 0.4 * step]
    hair.attributes["position"].data.foreach_set("vector", positions)
    hair.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", [0.015] * strands * points)
    hair.materials.append(material("BsdfHairPrincipled", Color=(0.6, 0.3, 0.1, 1)))
    bpy.context.collection.objects.link(bpy.data.objects.new("hair", hair))
    cone = add("cone", diffuse(0.1, 0.5, 0.2), location=(2, 0, 0.3), radius1=0.2, depth=0.6)
    for index in range(1, 16):
        copy = bpy.data.objects.new("instance", cone.data)
        copy.location = (2 * math.cos(index * math.tau / 16), 2 * math.sin(index * math.tau / 16), 0.3)
        bpy.context.collection.objects.link(copy)


def motion_blur():
    scene = bpy.context.scene
    scene.render.use_motion_blur = True
    ball = add("uv_sphere", diffuse(0.1, 0.2, 0.8), radius=0.7)
    cube = add("cube", diffuse(0.9, 0.7, 0.1), location=(1.4, 0, 0.6), size=1.2)
    for frame in (1, 3):
        ball.location = (frame - 3.2, 0, 0.7)
        ball.keyframe_insert("location", frame=frame)
        cube.rotation_euler = (0, 0, frame * 0.6)
        cube.keyframe_insert("rotation_euler", frame=frame)
    scene.frame_set(2)


SCENES = {
    each.__name__: each
    for each in (diffuse_and_glass, image_textures, subsurface_and_volume, hair_and_instances, motion_blur)
}


def build(name, width, samples):
    scene = studio()
    SCENES[name]()
    scene.render.engine = "CYCLES"
    scene.render.resolution_x, scene.render.resolution_y = width, width * 3 // 4
    scene.render.dither_intensity = 0
    scene.view_settings.view_transform = "Standard"
    scene.cycles.samples = samples
    scene.cycles.use_adaptive_sampling = scene.cycles.use_denoising = False
    return scene


def choose_cuda():
    """Returns the device's name."""
    preferences = bpy.context.preferences.addons["cycles"].preferences
    preferences.compute_device_type = "CUDA"
    devices = preferences.get_devices_for_type("CUDA")
    for device in devices:
        device.use = device.type == "CUDA"
    return next(device.name for device in devices if device.use)


def render(scene, device, path):
    """Returns the picture's colours, from 0 to 1."""
    scene.cycles.device = device
    scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)
    return numpy.array(bpy.data.images.load(str(path)).pixels[:]).reshape(-1, 4)[:, :3]


def psnr(picture, reference):
    return -10 * math.log10(max(numpy.mean((picture - reference) ** 2), 1e-10))
