name: egobody
root: ${data_root}/egobody
options: {body_model: smpl}
