name: inpainting
