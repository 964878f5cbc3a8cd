_target_: ??? # your class, like climber.Climber; its settings go beside this
